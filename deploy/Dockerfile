# From the repository's root: docker build -f deploy/Dockerfile -t localhost/podplan:0.1.0 .
FROM python:3.13-slim
COPY pyproject.toml README.md LICENSE /podplan/
COPY src /podplan/src
RUN pip install --no-cache-dir '/podplan[live]'
USER 65532
ENTRYPOINT ["podplan"]
