"""Who may call the stand-in: keys, their Signature Version 4, and the roles of STS."""

import hashlib
import hmac
import re
import secrets
import time
from dataclasses import dataclass

from .server import AwsError


@dataclass
class Keys:
    owner: str  # where they came from, or the role's ARN
    access_key: str
    secret_key: str
    token: str | None
    expires: float

    @property
    def expiration(self):
        return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(self.expires))


class Identities:
    def __init__(self, region):
        self.roles = {}  # ARN to the external id or the web identity token that it demands
        self._region = region
        self._keys = {}

    def issue(self, owner, temporary=True):
        token = f"session/{secrets.token_hex(16)}+=" if temporary else None
        lifetime = 3600 if temporary else 10**8
        keys = Keys(
            owner, secrets.token_hex(10).upper(), secrets.token_hex(20), token, time.time() + lifetime
        )
        self._keys[keys.access_key] = keys
        return keys

    def expire(self):
        """Ends all temporary keys before the time that their holders were told."""
        for keys in list(self._keys.values()):
            if keys.token:
                keys.expires = 0

    def secrets(self):
        return [text for keys in self._keys.values() for text in (keys.secret_key, keys.token) if text]

    def authenticate(self, request):
        """The signer's keys, and the service that the request was signed for."""
        fields = dict(re.findall(r"(\w+)=([^, ]+)", request.headers["Authorization"] or ""))
        access_key, _, scope = fields.get("Credential", "").partition("/")
        keys = self._keys.get(access_key)
        if not keys or request.headers["X-Amz-Security-Token"] != keys.token:
            raise AwsError("InvalidClientTokenId", status=403)
        _, region, service, _ = scope.split("/")
        expected = _signature(request, keys.secret_key, scope, fields["SignedHeaders"])
        if region != self._region or fields["Signature"] != expected:
            raise AwsError("SignatureDoesNotMatch", status=403)
        if keys.expires < time.time():
            raise AwsError("ExpiredToken", status=403)
        return keys, service

    def assume(self, params):
        """The result of AssumeRole and of AssumeRoleWithWebIdentity."""
        role, proof = params["RoleArn"], params.get("WebIdentityToken", params.get("ExternalId"))
        if role not in self.roles or self.roles[role] != proof:
            raise AwsError("AccessDenied", status=403)
        keys = self.issue(role)
        return (
            f"<Credentials><AccessKeyId>{keys.access_key}</AccessKeyId>"
            f"<SecretAccessKey>{keys.secret_key}</SecretAccessKey><SessionToken>{keys.token}</SessionToken>"
            f"<Expiration>{keys.expiration}</Expiration></Credentials>"
        )


def _signature(request, secret_key, scope, signed_headers):
    headers = [f"{name}:{request.headers[name].strip()}" for name in signed_headers.split(";")]
    body_digest = hashlib.sha256(request.body).hexdigest()
    canonical = "\n".join([request.method, request.path, "", *headers, "", signed_headers, body_digest])
    digest = hashlib.sha256(canonical.encode()).hexdigest()
    signing_key = f"AWS4{secret_key}".encode()
    for step in scope.split("/"):
        signing_key = hmac.new(signing_key, step.encode(), hashlib.sha256).digest()
    text = "\n".join(["AWS4-HMAC-SHA256", request.headers["X-Amz-Date"], scope, digest])
    return hmac.new(signing_key, text.encode(), hashlib.sha256).hexdigest()
