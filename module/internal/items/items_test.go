package items

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	belfryv1 "github.com/belfryhq/belfry/module/api/belfry/v1"
)

// elements is the count by a real parser.
func elements(d *json.Decoder) (count int) {
	token, _ := d.Token()
	if open, ok := token.(json.Delim); ok {
		members := 0
		for ; d.More(); members++ {
			count += elements(d)
		}
		if open == '{' { // which has had its keys counted too
			members = max(0, members/2-mostFields)
		}
		count += members
		_, _ = d.Token()
	}
	return count
}

func FuzzCountJSON(f *testing.F) {
	for _, seed := range []string{`[]`, ` [ {} , [ ] , [1,2] ] `, `{"a":[1,"\"],[",{"b":1,"c":[null]}],"d":"\\"}`, `]],["`, `[1e999,2]`,
		"{" + strings.Repeat(`"a":{},`, mostFields) + `"b":[1]}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		got := countJSON(data)
		if !json.Valid(data) {
			return
		}
		d := json.NewDecoder(bytes.NewReader(data))
		d.UseNumber()
		if want := elements(d); got != want {
			t.Fatalf("counted %d of %d", got, want)
		}
	})
}

func decodedItems(m protoreflect.Message) (count int) {
	for field, value := range m.Range {
		switch {
		case field.IsMap():
			count += value.Map().Len()
		case field.IsList():
			count += value.List().Len()
			for i := 0; field.Message() != nil && i < value.List().Len(); i++ {
				count += decodedItems(value.List().Get(i).Message())
			}
		case field.Message() != nil:
			count += decodedItems(value.Message())
		}
	}
	return count
}

func FuzzCountProto(f *testing.F) {
	seed := &belfryv1.CreateJobRequest{Executor: "shop", Definition: &belfryv1.Definition{
		Labels: map[string]string{"a": "b"}, Then: []string{"", "x"}, Steps: []*belfryv1.Step{{}, {After: []string{"y"}}},
		Http: &belfryv1.HTTPRequest{Success: []int32{200, 1, -1}},
	}}
	descriptor := seed.ProtoReflect().Descriptor()
	data, err := proto.Marshal(seed)
	if got := countProto(data, descriptor); err != nil || got != 9 {
		f.Fatalf("counted %d of 9: %v", got, err)
	}
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		var decoded belfryv1.CreateJobRequest
		// A repeated key or a field of the wrong type is counted, and then not decoded as an item.
		if got := countProto(data, descriptor); proto.Unmarshal(data, &decoded) == nil && got < decodedItems(decoded.ProtoReflect()) {
			t.Fatalf("counted only %d in %v", got, &decoded)
		}
	})
}

func countProto(data []byte, message protoreflect.MessageDescriptor) int {
	var found messageCounts
	found.take(data, message)
	return found.items
}
