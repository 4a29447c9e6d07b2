"""The admission plugins that affect scheduling. Their functions change the document in place, or raise ApiError."""
