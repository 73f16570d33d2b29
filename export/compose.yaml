services:
  fakesent:
    build:
      context: .
      args:
        TF_SERVING_VERSION: ${TF_SERVING_VERSION:-2.21.0}
    init: true
    restart: unless-stopped
    # TF-Serving has no authentication, so these are published on loopback only.
    ports:
      - "127.0.0.1:8500:8500"
      - "127.0.0.1:8501:8501"
    volumes:
      - type: bind
        source: ${EXPORT_DIR:?set it to the absolute path of a folder of numbered versions}
        target: /models/fakesent
        read_only: true
