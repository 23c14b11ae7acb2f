package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	urlVariable = "BELFRY_URL"

	tokenVariable         = "BELFRY_TOKEN"
	adminTokenVariable    = "BELFRY_ADMIN_TOKEN"
	executorTokenVariable = "BELFRY_EXECUTOR_TOKEN"
	secretKeyVariable     = "BELFRY_SECRET_KEY"
	dbPasswordVariable    = "BELFRY_DB_PASSWORD"
)

// readSecret returns a variable's value, or the content of the file that its
// twin ending in _FILE names, which is how containers are handed secrets.
func readSecret(variable string) (string, error) {
	value, twin := os.Getenv(variable), variable+"_FILE"
	path, set := os.LookupEnv(twin)
	switch {
	case !set:
		return value, nil
	case value != "":
		return "", fmt.Errorf("both %s and %s are set; unset one", variable, twin)
	}
	data, err := os.ReadFile(path)
	if err != nil { // the path is not quoted, as it may be the secret itself
		return "", fmt.Errorf("%s names no file that can be read: %w", twin, errors.Unwrap(err))
	}
	value = strings.TrimSpace(textOf(data))
	switch {
	case value == "":
		return "", fmt.Errorf("%s: %s is empty", twin, path)
	case strings.ContainsFunc(value, unicode.IsControl):
		return "", fmt.Errorf("%s: %s must hold one line of text, with nothing but the secret", twin, path)
	}
	return value, nil
}

// textOf also reads the UTF-16 that Windows PowerShell writes.
func textOf(data []byte) string {
	text, _, _ := transform.Bytes(textunicode.BOMOverride(transform.Nop), data) // these decoders replace what is malformed
	return string(text)
}
