FROM python:3.14-slim

RUN --mount=type=bind,target=/source pip install --no-cache-dir /source

# By number, so that Kubernetes can tell that it is not root.
RUN useradd --uid 10001 --create-home towerline
USER 10001

EXPOSE 8500 8501
ENTRYPOINT ["towerline", "serve", "--host=0.0.0.0"]
CMD ["/model"]
