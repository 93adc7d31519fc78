"""TLS and SASL, for aiokafka's clients and for Faust's consumer."""

import asyncio
import ssl
from typing import Any

from aiokafka import errors
from aiokafka.conn import create_conn

from clicktide.errors import UserError
from clicktide.kafka.settings import KafkaSettings

_DIAGNOSE_WITHIN = 3.0


def client_options(settings: KafkaSettings) -> dict[str, Any]:
    transport = "SSL" if settings.uses_tls else "PLAINTEXT"
    options: dict[str, Any] = {"security_protocol": transport}
    if settings.uses_tls:
        options["ssl_context"] = _tls_context(settings)
    if settings.sasl_mechanism:
        options |= {
            "security_protocol": f"SASL_{transport}",
            "sasl_mechanism": settings.sasl_mechanism,
            "sasl_plain_username": settings.sasl_username,
            "sasl_plain_password": settings.sasl_password,
        }
    return options


def _tls_context(settings: KafkaSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.tls_ca)
    except OSError as error:
        raise UserError(f"cannot use kafka.tls_ca, {settings.tls_ca}: {error}") from None
    if settings.tls_cert:
        try:
            # With no password at all, OpenSSL would ask for one on the terminal.
            password = settings.tls_key_password or ""
            context.load_cert_chain(settings.tls_cert, settings.tls_key, password)
        except OSError as error:
            raise UserError(
                f"cannot use kafka.tls_cert, {settings.tls_cert}, with its key and that key's "
                f"password: {error}"
            ) from None
    return context


async def diagnose(server: str, settings: KafkaSettings) -> str:
    """Why a broker cannot be reached, which aiokafka's own error leaves out.

    It raises where the broker is there and trying again would not help.
    """
    host, _, port = server.rpartition(":")
    try:
        async with asyncio.timeout(_DIAGNOSE_WITHIN):
            connection = await create_conn(host.strip("[]"), int(port), **client_options(settings))
    except ssl.SSLCertVerificationError as error:
        raise UserError(
            f"the certificate of {server} is not trusted ({error.verify_message}); "
            "kafka.tls_ca names the authority that signed it"
        ) from None
    except errors.SaslAuthenticationFailed:
        raise UserError(f"{server} refused the SASL user name or password") from None
    except (errors.UnsupportedSaslMechanismError, errors.IllegalSaslStateError):
        raise UserError(f"{server} does not offer SASL {settings.sasl_mechanism}") from None
    except TimeoutError:
        return "it does not answer"
    except ConnectionRefusedError:
        return "nothing listens there"
    except (errors.KafkaError, ssl.SSLError, ConnectionError):
        pass
    except OSError as error:
        return error.strerror or str(error)
    else:
        connection.close()
    return "it hung up; check that kafka.tls and kafka.sasl_* fit that listener"
