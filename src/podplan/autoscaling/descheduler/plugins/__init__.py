"""The descheduler's plugins. The fields of a plugin's class are its `args` in a policy."""
