package yamlfile

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// respellJSON rewrites the two escapes of JSON that the YAML parser lacks: \/
// and surrogate pairs. It leaves other files as they are.
func respellJSON(data []byte) []byte {
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // these decoders replace what is malformed
	if !json.Valid(decoded) {
		return data
	}
	escapes := regexp.MustCompile(`\\[\\/]|\\u[dD][89abAB]..\\u[dD][c-fC-F]..`)
	return escapes.ReplaceAllFunc(decoded, func(escape []byte) []byte {
		var text string
		_ = json.Unmarshal([]byte(`"`+string(escape)+`"`), &text) // The file is valid JSON.
		return []byte(strings.ReplaceAll(text, `\`, `\\`))
	})
}

// appendJSON writes a value as compact JSON, keeping the order of keys and the digits of numbers.
func (d *decoder) appendJSON(out []byte, n *yaml.Node) ([]byte, error) {
	n = resolve(n)
	err := d.refuseTag(n)
	if err != nil {
		return nil, err
	}
	switch {
	case n.Kind == yaml.MappingNode:
		entries, err := d.entries(n)
		if err != nil {
			return nil, err
		}
		out = append(out, '{')
		for _, e := range entries {
			out = append(appendString(out, e.key.Value), ':')
			out, err = d.appendJSON(out, e.value)
			if err != nil {
				return nil, err
			}
			out = append(out, ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), '}'), nil
	case n.Kind == yaml.SequenceNode:
		out = append(out, '[')
		for _, item := range n.Content {
			if out, err = d.appendJSON(out, item); err != nil {
				return nil, err
			}
			out = append(out, ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), ']'), nil
	case isNull(n):
		return append(out, "null"...), nil
	case n.Tag == "!!bool":
		return append(out, strings.ToLower(n.Value)...), nil
	case (n.Tag == "!!int" || n.Tag == "!!float") && json.Valid([]byte(n.Value)):
		return append(out, n.Value...), nil
	}
	return appendString(out, n.Value), nil
}

func appendString(out []byte, text string) []byte {
	buffer := bytes.NewBuffer(out)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // A string into memory cannot fail.
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
}
