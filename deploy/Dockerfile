# From the project's root: docker build -f deploy/Dockerfile -t retention-console .
FROM python:3.11-slim-trixie AS build

# Any of "firebase stripe".
ARG EXTRAS=""
WORKDIR /source
COPY requirements requirements
RUN python -m venv /opt/retention \
    && for name in base $EXTRAS; do \
        /opt/retention/bin/pip install --no-cache-dir --require-hashes --no-deps \
            -r "requirements/$name.txt" || exit; \
    done
COPY . .
# The wheel holds the templates, the static files and the compiled Japanese catalogue.
RUN /opt/retention/bin/pip install --no-cache-dir --no-deps . && /opt/retention/bin/pip check

FROM python:3.11-slim-trixie

# The client programs are for backup, restore and dbshell.
RUN apt-get update \
    && apt-get install -y --no-install-recommends postgresql-client-17 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --home-dir /var/lib/retention retention \
    && install -d -o retention -m 700 /var/lib/retention /var/lib/retention/store /var/lib/retention/mail
COPY --from=build /opt/retention /opt/retention
ENV PATH=/opt/retention/bin:$PATH
ENV RETENTION_HOME=/var/lib/retention
USER 10001
WORKDIR /var/lib/retention
EXPOSE 8000
ENTRYPOINT ["retention-console"]
CMD ["serve", "--bind", "0.0.0.0"]
