# Untested: this image has never been built.
#
#   docker build -t emberline .
#   docker run --rm -v emberline:/data emberline token create agents --scope write
#   docker run -p 4040:4040 -v emberline:/data emberline

FROM python:3.11-bookworm AS build
RUN python -m venv /opt/emberline
WORKDIR /source
COPY pyproject.toml meson.build meson.options README.md LICENSE ./
COPY src src
RUN /opt/emberline/bin/pip install --no-cache-dir .

FROM python:3.11-slim-bookworm
COPY --from=build /opt/emberline /opt/emberline
RUN useradd --system --uid 10001 emberline && install -d -o emberline /data
ENV PATH=/opt/emberline/bin:$PATH EMBERLINE_DATA=/data EMBERLINE_LISTEN=0.0.0.0:4040
USER 10001
VOLUME /data
EXPOSE 4040
ENTRYPOINT ["emberline"]
CMD ["serve"]
