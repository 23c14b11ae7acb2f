package oidc_test

import (
	"encoding/json"
	"testing"

	"github.com/go-jose/go-jose/v4"

	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/plugins/oidc"
)

func TestOnlyTokensThatAreMeantAsCredentialsAreBearerTokens(t *testing.T) {
	m := newMock(t, quirks{})
	p := m.provider(t, oidc.Config{})
	logout := object{"http://schemas.openid.net/event/backchannel-logout": object{}}
	for name, c := range map[string]struct {
		header, claims object
		want           error
	}{
		"untyped":                {},
		"JWT":                    {header: object{"typ": "JWT"}},
		"JOSE":                   {header: object{"typ": "JOSE"}},
		"at+jwt":                 {header: object{"typ": "at+jwt"}},
		"at+jwt as a media type": {header: object{"typ": "Application/AT+JWT"}},
		"Keycloak's access":      {claims: object{"typ": "Bearer"}},
		"Cognito's access":       {claims: object{"token_use": "access"}},
		"Casdoor's access":       {claims: object{"tokenType": "access-token"}},
		"a proxy's ID token":     {claims: object{"typ": "ID", "nonce": "n", "at_hash": "h"}},

		"logout":                 {object{"typ": "logout+jwt"}, object{"events": logout}, job.ErrUnauthenticated},
		"logout without events":  {object{"typ": "application/Logout+JWT"}, nil, job.ErrUnauthenticated},
		"logout without a type":  {nil, object{"events": logout}, job.ErrUnauthenticated},
		"no events":              {object{"typ": "JWT"}, object{"events": object{}}, job.ErrUnauthenticated},
		"security event":         {object{"typ": "secevent+jwt"}, nil, job.ErrUnauthenticated},
		"introspection":          {object{"typ": "token-introspection+jwt"}, nil, job.ErrUnauthenticated},
		"a type of the future":   {object{"typ": "new+jwt"}, nil, job.ErrUnauthenticated},
		"a type that is no text": {object{"typ": []string{"logout+jwt"}}, nil, job.ErrUnauthenticated},
		"Keycloak's logout":      {nil, object{"typ": "Logout"}, job.ErrUnauthenticated},
		"Keycloak's refresh":     {nil, object{"typ": "Refresh"}, job.ErrUnauthenticated},
		"Keycloak's offline":     {nil, object{"typ": "Offline"}, job.ErrUnauthenticated},
		"Casdoor's refresh":      {nil, object{"tokenType": "refresh-token"}, job.ErrUnauthenticated},
		"refresh by token_use":   {nil, object{"token_use": "refresh"}, job.ErrUnauthenticated},
		"refresh by token_type":  {nil, object{"token_type": "refresh_token"}, job.ErrUnauthenticated},
		"bound to a key":         {object{"typ": "at+jwt"}, object{"cnf": object{"jkt": "k"}}, job.ErrUnauthenticated},
		"without an expiry":      {nil, object{"exp": nil}, job.ErrUnauthenticated},
		"without a subject":      {nil, object{"sub": nil}, job.ErrUnauthenticated},
		"without an audience":    {nil, object{"aud": nil}, job.ErrUnauthenticated},
	} {
		t.Run(name, func(t *testing.T) {
			options := &jose.SignerOptions{}
			for key, value := range c.header {
				options.WithHeader(jose.HeaderKey(key), value)
			}
			signer := must(jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: m.key()}, options))
			token := must(signer.Sign(must(json.Marshal(m.claims(audience).with(c.claims)))))
			expect(t, p, name, must(token.CompactSerialize()), c.want)
		})
	}
}
