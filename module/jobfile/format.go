package jobfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/belfryhq/belfry/module/job"
)

// Format writes a manifest as YAML that [Parse] reads back unchanged.
func Format(m job.Manifest) ([]byte, error) {
	// Going through JSON takes the keys, their order and what to leave out from the json tags.
	data, err := json.Marshal(m)
	if err != nil {
		return nil, err
	}
	return toYAML(data)
}

func toYAML(data []byte) ([]byte, error) {
	tokens := json.NewDecoder(bytes.NewReader(data))
	tokens.UseNumber()
	root, err := nextNode(tokens)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(root); err != nil {
		return nil, err
	}
	err = encoder.Close()
	return out.Bytes(), err
}

func nextNode(tokens *json.Decoder) (*yaml.Node, error) {
	token, err := tokens.Token()
	if err != nil {
		return nil, err
	}
	switch token := token.(type) {
	case string:
		return textNode(token), nil
	case nil:
		// Only a nil map among an executor's labels is written as null.
		return &yaml.Node{Kind: yaml.MappingNode}, nil
	case json.Delim:
		n := &yaml.Node{Kind: yaml.SequenceNode}
		if token == '{' {
			n.Kind = yaml.MappingNode
		}
		for tokens.More() {
			child, err := nextNode(tokens)
			if err != nil {
				return nil, err
			}
			if n.Kind == yaml.SequenceNode {
				respellEvery(child)
			}
			n.Content = append(n.Content, child)
		}
		_, err := tokens.Token()
		return n, err
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(token)}, nil
}

func textNode(text string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	// The encoder's other styles do not carry these faithfully.
	odd := func(r rune) bool { return !unicode.IsGraphic(r) && r != '\n' && r != '\t' }
	if text == "<<" || strings.IndexFunc(text, unicode.IsSpace) == 0 || strings.ContainsFunc(text, odd) {
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}
