# Build it from the project's root:
#     docker build -f export/light/Dockerfile -t fakesent-light .
FROM python:3.13-slim

COPY fakesent_tf /source/fakesent_tf
COPY export/light /source/export/light
RUN pip install --no-cache-dir '/source/export/light[search,serving]' && rm -r /source

# Mount a light model, its run folder or an index at /model.
USER nobody
EXPOSE 8501
HEALTHCHECK CMD ["python", "-c", \
    "from urllib.request import urlopen; urlopen('http://127.0.0.1:8501/v1/models/fakesent')"]
ENTRYPOINT ["fakesent", "serve", "--model=/model", "--host=0.0.0.0", "--rest_port=8501"]
