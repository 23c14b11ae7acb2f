package oidc

import (
	"slices"
	"strings"

	gooidc "github.com/coreos/go-oidc/v3/oidc"
)

// checkBearer refuses what a provider signs with the same keys, and for the same audience, but not as a credential.
func checkBearer(token *gooidc.IDToken, header, said claims) error {
	switch {
	case header == nil:
		return refused("the token's header cannot be read")
	case !header.isAbsentOrOneOf("typ", "jwt", "jose", "at+jwt", "application/jwt", "application/jose", "application/at+jwt"):
		return refused("a token of the type %.40s is no bearer token", header["typ"])
	case said.has("events"):
		return refused("a token that reports events, such as a logout, is no bearer token")
	case said.has("cnf"):
		return refused("a token that is bound to a key (cnf) is no bearer token")
	case strings.HasPrefix(token.Nonce, noncePrefix):
		// Signing out puts it in a URL, and the audience may well be the client's id.
		return refused("the ID token of a sign-in is no bearer token")
	}
	// Some providers, such as Keycloak and Casdoor, give a refresh token's type only in a claim.
	if !said.isAbsentOrOneOf("typ", "bearer", "id", "jwt", "at+jwt") {
		return refused("a token of the type %.40s is no bearer token", said["typ"])
	}
	for _, name := range []string{"token_use", "token_type", "tokenType"} {
		if strings.Contains(strings.ToLower(said.text(name)), "refresh") {
			return refused("a refresh token is no bearer token")
		}
	}
	return nil
}

func (c claims) has(name string) bool { return c[name] != nil && string(c[name]) != "null" }

// isAbsentOrOneOf takes values in lower case, and ignores the claim's case.
func (c claims) isAbsentOrOneOf(name string, values ...string) bool {
	return !c.has(name) || slices.Contains(values, strings.ToLower(c.text(name)))
}
