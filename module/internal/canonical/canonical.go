// Package canonical has the forms in which names and other texts are compared.
package canonical

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// Key is the form in which names are compared: without letter case, outer spaces
// or invisible characters, and the same however an accent was typed.
func Key(name string) string {
	if name = strings.TrimSpace(name); !strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return strings.ToLower(name)
	}
	visible := strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) {
			return -1
		}
		return r
	}, name)
	// Folding alone swaps the cases of Cherokee, so a key's key would not be that key.
	return strings.TrimSpace(norm.NFC.String(strings.ToLower(cases.Fold().String(norm.NFD.String(visible)))))
}

// Digest stands for a text of any length.
func Digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}
