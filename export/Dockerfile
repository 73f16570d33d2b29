ARG TF_SERVING_VERSION=2.21.0
FROM tensorflow/serving:${TF_SERVING_VERSION}

COPY models.config batching.config monitoring.config /config/

# Mount the folder of numbered versions at /models/fakesent.
EXPOSE 8500 8501
ENTRYPOINT ["tensorflow_model_server", \
    "--port=8500", \
    "--rest_api_port=8501", \
    "--grpc_max_threads=256", \
    "--model_config_file=/config/models.config", \
    "--enable_batching=true", \
    "--batching_parameters_file=/config/batching.config", \
    "--monitoring_config_file=/config/monitoring.config"]
