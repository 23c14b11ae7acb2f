package oidc

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/go-jose/go-jose/v4"
)

// algorithms are those with a private key, which only the provider has. go-oidc and go-jose each want their own type.
func algorithms[T ~string]() []T {
	return []T{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"}
}

// keySet verifies one token. It stands in for go-oidc's own, which keeps
// withdrawn keys and fetches anew for every bad token.
type keySet struct {
	metadataCache *cache
	pause         time.Duration
	// unavailable is why the keys could not be had. go-oidc passes on only an error's text.
	unavailable error
}

func (k *keySet) VerifySignature(ctx context.Context, raw string) ([]byte, error) {
	token, err := jose.ParseSignedCompact(raw, algorithms[jose.SignatureAlgorithm]())
	if err != nil {
		return nil, err
	}
	var known, latest *metadata
	known, k.unavailable = k.metadataCache.get(ctx)
	if k.unavailable != nil {
		return nil, k.unavailable
	}
	payload, err := verifySignature(token, known.keys)
	if err == nil {
		return payload, nil
	}
	latest, k.unavailable = k.metadataCache.refresh(ctx, k.pause)
	if k.unavailable != nil {
		return nil, k.unavailable
	}
	if latest == known {
		return nil, err
	}
	return verifySignature(token, latest.keys)
}

func verifySignature(token *jose.JSONWebSignature, keys []jose.JSONWebKey) ([]byte, error) {
	header := token.Signatures[0].Header
	for _, key := range keys {
		if (header.KeyID == "" || header.KeyID == key.KeyID) && (key.Algorithm == "" || key.Algorithm == header.Algorithm) {
			if payload, err := token.Verify(key); err == nil {
				return payload, nil
			}
		}
	}
	return nil, errors.New("none of the provider's keys fits")
}

// fetchKeys returns the public signing keys, and passes over kinds of key that it does not know.
func fetchKeys(ctx context.Context, client *http.Client, url string) ([]jose.JSONWebKey, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Cache-Control", "no-cache")
	reply, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return nil, errors.New(reply.Status)
	}
	var set struct {
		Keys []json.RawMessage `json:"keys"`
	}
	if err := json.NewDecoder(reply.Body).Decode(&set); err != nil {
		return nil, err
	}
	if set.Keys == nil {
		return nil, errors.New("the reply is no key set")
	}
	var keys []jose.JSONWebKey
	for _, raw := range set.Keys {
		var key jose.JSONWebKey
		if json.Unmarshal(raw, &key) == nil && key.IsPublic() && key.Use != "enc" {
			keys = append(keys, key)
		}
	}
	return keys, nil
}
