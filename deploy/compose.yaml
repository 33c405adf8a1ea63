# Not started by this project's tests, which have no container engine.
# ./offkilter holds offkilter.toml, the models, ca.pem and the password; its url is
# "mqtts://mosquitto:8883", a name that the broker's certificate must carry.
# ./mosquitto also needs `passwords` and `certs/`; see mosquitto/mosquitto.conf.
services:
  mosquitto:
    image: docker.io/library/eclipse-mosquitto:2.0
    # The image keeps its data in another folder than Debian does.
    command: sh -c "ln -sfn /mosquitto/data /var/lib/mosquitto && exec mosquitto -c /etc/mosquitto/mosquitto.conf"
    ports: ["8883:8883"]
    volumes: ["./mosquitto:/etc/mosquitto:ro", "broker:/mosquitto/data"]
    restart: unless-stopped
  offkilter:
    build: { context: .., dockerfile: deploy/Containerfile }
    # The default instance, and with it the status topic, follows the host name.
    hostname: gateway-1
    # With listen = "0.0.0.0:9464" under [http].
    ports: ["127.0.0.1:9464:9464"]
    volumes: ["./offkilter:/etc/offkilter:ro", "state:/var/lib/offkilter"]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    depends_on: [mosquitto]
    restart: unless-stopped
volumes:
  broker:
  state:
