package yamlfile

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/belfryhq/belfry/module/job"
)

type decoder struct {
	file     string
	jsonKeys []string
	structs  map[reflect.Type]*layout
	// path leads to the value being decoded: ".executors", "[0]", ".name".
	path []string
	// items counts those of all lists, since each may become a large struct.
	items int
}

func (d *decoder) field() string { return strings.TrimPrefix(strings.Join(d.path, ""), ".") }

func (d *decoder) errorf(n *yaml.Node, format string, args ...any) error {
	return errorAt(d.file, n.Line, job.Invalid(d.field(), format, args...))
}

// child decodes a value one step further down the path.
func (d *decoder) child(step string, n *yaml.Node, v reflect.Value, asJSON bool) error {
	d.path = append(d.path, step)
	defer func() { d.path = d.path[:len(d.path)-1] }()
	if isNull(resolve(n)) {
		return d.errorf(n, "has no value")
	}
	return d.decode(n, v, asJSON)
}

func (d *decoder) decode(n *yaml.Node, v reflect.Value, asJSON bool) error {
	n = resolve(n)
	if err := d.refuseTag(n); err != nil {
		return err
	}
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	if parser, ok := reflect.TypeAssert[encoding.TextUnmarshaler](v.Addr()); ok {
		if err := d.expect(n, yaml.ScalarNode); err != nil {
			return err
		}
		if err := parser.UnmarshalText([]byte(n.Value)); err != nil {
			return d.errorf(n, "%v", err)
		}
		return nil
	}
	switch {
	case v.Kind() == reflect.Struct:
		return d.decodeStruct(n, v)
	case v.Kind() == reflect.Map:
		return d.decodeMap(n, v)
	case v.Kind() == reflect.Slice:
		return d.decodeList(n, v, asJSON)
	case asJSON && n.Kind != yaml.ScalarNode:
		text, err := d.appendJSON(nil, n)
		v.SetString(string(text))
		return err
	}
	return d.decodeScalar(n, v)
}

// refuseTag keeps "params: !important now" from silently losing its first word.
func (d *decoder) refuseTag(n *yaml.Node) error {
	if n.Style&yaml.TaggedStyle != 0 && n.Tag != "!!str" {
		return d.errorf(n, "the tag %q means nothing here; put quotes around a value that begins with !", n.Tag)
	}
	return nil
}

func (d *decoder) expect(n *yaml.Node, kind yaml.Kind) error {
	if n.Kind == kind {
		return nil
	}
	words := map[yaml.Kind]string{
		yaml.ScalarNode:   "a single value",
		yaml.SequenceNode: "a list",
		yaml.MappingNode:  "keys with values",
	}
	fixes := map[yaml.Kind]string{
		yaml.ScalarNode:   "put quotes around text that begins with { or [",
		yaml.SequenceNode: `begin each item with "- ", or write [a, b]`,
		yaml.MappingNode:  `write "key: value", with a space after the colon`,
	}
	return d.errorf(n, "expected %s, found %s; %s", words[kind], words[n.Kind], fixes[kind])
}

// decodeScalar goes by the text as typed, not by what YAML takes it for, so
// that 1.10, 007 and 2027-03-01 stay as they are.
func (d *decoder) decodeScalar(n *yaml.Node, v reflect.Value) error {
	if err := d.expect(n, yaml.ScalarNode); err != nil {
		return err
	}
	switch {
	case v.CanInt():
		number, err := strconv.ParseInt(n.Value, 10, 32)
		if err != nil {
			return d.errorf(n, "%.40q is not a whole number of up to nine digits", n.Value)
		}
		v.SetInt(number)
	case v.Kind() == reflect.Bool:
		switch strings.ToLower(n.Value) {
		case "true", "yes", "on":
			v.SetBool(true)
		case "false", "no", "off":
		default:
			return d.errorf(n, "%.40q is neither true nor false", n.Value)
		}
	default:
		v.SetString(n.Value)
	}
	return nil
}

func (d *decoder) countItems(n *yaml.Node, more int) error {
	d.items += more
	if d.items > job.MaxRequestItems {
		return d.errorf(n, "the file's lists have over %d items together; split it", job.MaxRequestItems)
	}
	return nil
}

func (d *decoder) decodeList(n *yaml.Node, v reflect.Value, asJSON bool) error {
	if err := d.expect(n, yaml.SequenceNode); err != nil {
		return err
	}
	if err := d.countItems(n, len(n.Content)); err != nil {
		return err
	}
	for i, item := range n.Content {
		// Growing as items pass keeps a long list of wrong ones cheap.
		v.Grow(1)
		v.SetLen(i + 1)
		if err := d.child(fmt.Sprintf("[%d]", i), item, v.Index(i), asJSON); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) decodeMap(n *yaml.Node, v reflect.Value) error {
	entries, err := d.entries(n)
	if err != nil || len(entries) == 0 {
		return err
	}
	v.Set(reflect.MakeMap(v.Type()))
	for _, e := range entries {
		value := reflect.New(v.Type().Elem()).Elem()
		if err := d.child("."+e.key.Value, e.value, value, false); err != nil {
			return err
		}
		v.SetMapIndex(reflect.ValueOf(e.key.Value), value)
	}
	return nil
}

func (d *decoder) decodeStruct(n *yaml.Node, v reflect.Value) error {
	entries, err := d.entries(n)
	if err != nil {
		return err
	}
	l := d.structs[v.Type()]
	if l == nil {
		l = layoutOf(v.Type())
		d.structs[v.Type()] = l
	}
	if l.place != nil {
		v.FieldByIndex(l.place).Set(reflect.ValueOf(Place{file: d.file, field: d.field(), node: n}))
	}
	for _, e := range entries {
		key := e.key.Value
		index, known := l.fields[key]
		switch {
		case !known && len(d.path) == 0 && strings.HasPrefix(key, "x-"):
		case !known:
			return d.errorf(e.key, "unknown key %.80q; %s", key, l.suggest(key))
		case !isNull(resolve(e.value)):
			if err := d.child("."+key, e.value, v.FieldByIndex(index), slices.Contains(d.jsonKeys, key)); err != nil {
				return err
			}
		}
	}
	return nil
}

type entry struct{ key, value *yaml.Node }

// entries returns a mapping's own entries, then those of its merges that they do not override.
func (d *decoder) entries(n *yaml.Node) ([]entry, error) {
	return d.appendEntries(make([]entry, 0, len(n.Content)/2), map[string]bool{}, n)
}

func (d *decoder) appendEntries(all []entry, taken map[string]bool, n *yaml.Node) ([]entry, error) {
	if err := d.expect(n, yaml.MappingNode); err != nil {
		return nil, err
	}
	lines := map[string]int{}
	var merged []*yaml.Node
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := resolve(pair[0]), pair[1]
		if err := d.expect(key, yaml.ScalarNode); err != nil {
			return nil, err
		}
		if line, twice := lines[key.Value]; twice {
			return nil, d.errorf(pair[0], "the key %.80q is already on line %d", key.Value, line)
		}
		lines[key.Value] = key.Line
		if key.Tag == "!!merge" {
			merged = mergeSources(value)
		} else if !taken[key.Value] {
			taken[key.Value] = true
			all = append(all, entry{key, value})
		}
	}
	for _, source := range merged {
		var err error
		if all, err = d.appendEntries(all, taken, resolve(source)); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func mergeSources(n *yaml.Node) []*yaml.Node {
	n = resolve(n)
	if n.Kind == yaml.SequenceNode {
		return n.Content
	}
	return []*yaml.Node{n}
}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }
