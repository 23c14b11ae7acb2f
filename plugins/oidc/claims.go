package oidc

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
)

// claims are what a token or UserInfo says, or an object within that.
type claims map[string]json.RawMessage

// text returns a claim that is a string, or nothing.
func (c claims) text(name string) string {
	var s string
	_ = json.Unmarshal(c[name], &s)
	return s
}

func (c claims) name() string { return cmp.Or(c.text("name"), c.text("preferred_username")) }

// list returns the strings at a dotted path. Since a name may hold dots too,
// each dot is tried as a separator, the longest name first.
func (c claims) list(path string) (values []string, found bool) {
	if raw, ok := c[path]; ok && string(raw) != "null" {
		if json.Unmarshal(raw, &values) != nil && len(values) == 0 {
			values = []string{c.text(path)}
		}
		// Whatever is no string has been left empty.
		return slices.DeleteFunc(values, func(s string) bool { return s == "" }), true
	}
	for dot := strings.LastIndexByte(path, '.'); dot > 0; dot = strings.LastIndexByte(path[:dot], '.') {
		var inner claims
		if json.Unmarshal(c[path[:dot]], &inner) == nil {
			values, found = inner.list(path[dot+1:])
			if found {
				return values, true
			}
		}
	}
	return nil, false
}

// decode returns the header and the claims of a JWT, unverified, or nothing if it is no JWT.
func decode(raw string) (header, said claims) {
	parts := strings.SplitN(raw, ".", 4)
	if len(parts) != 3 {
		return nil, nil
	}
	return decodePart(parts[0]), decodePart(parts[1])
}

func decodePart(part string) claims {
	var object claims
	text, err := base64.RawURLEncoding.DecodeString(part)
	if err != nil || json.Unmarshal(text, &object) != nil {
		return nil
	}
	return object
}
