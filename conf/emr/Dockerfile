# Builds the Python environment archive on EMR 7's operating system. Run from the repository root:
#   docker build --file conf/emr/Dockerfile --output dist .
FROM --platform=linux/amd64 amazonlinux:2023 AS packed
RUN dnf install --assumeyes python3.11 tar gzip
COPY setup.py pyproject.toml README.md /source/
COPY lib /source/lib
COPY conf/presets /source/conf/presets
RUN python3.11 -m venv /environment \
 && /environment/bin/pip install /source 'pandas<3' \
 && tar --create --gzip --file /environment.tar.gz --directory /environment .

FROM scratch
COPY --from=packed /environment.tar.gz /
