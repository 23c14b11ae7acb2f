// Package items counts the items of a request's lists before it is decoded. An
// empty item takes two bytes to send and hundreds to hold, so a limit on bytes alone does not bound memory.
package items

import (
	"context"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/belfryhq/belfry/module/internal/budget"
	"github.com/belfryhq/belfry/module/job"
)

// The counts stop once they are past the limit, and leave faults of syntax to the decoder.

// itemBytes is what an item counts for in the budget.
const itemBytes = 128

func check(ctx context.Context, count int) error {
	if count > job.MaxRequestItems {
		return fmt.Errorf("its lists and maps have more than the limit of %d items in all; split it", job.MaxRequestItems)
	}
	return budget.Hold(ctx, int64(count)*itemBytes)
}

// CheckJSON refuses a text with more than [job.MaxRequestItems] items in all, and waits for room in the budget for fewer.
func CheckJSON(ctx context.Context, data []byte) error { return check(ctx, countJSON(data)) }

// mostFields is more than any message has. An object with further members is a map, and those are items.
const mostFields = 64

func countJSON(data []byte) (count int) {
	var free []uint8 // for each open array and object, how many more members are not items
	var previous byte
	for i := 0; i < len(data) && count <= job.MaxRequestItems; i++ {
		c := data[i]
		if c <= ' ' {
			continue
		}
		if begins := previous == ',' || previous == '[' && c != ']' || previous == '{' && c != '}'; begins && len(free) > 0 {
			if left := &free[len(free)-1]; *left > 0 {
				*left--
			} else {
				count++
			}
		}
		previous = c
		switch c {
		case '[':
			free = append(free, 0)
		case '{':
			free = append(free, mostFields)
		case ']', '}':
			free = free[:max(0, len(free)-1)]
		case '"':
			for i++; i < len(data) && data[i] != '"'; i++ {
				if data[i] == '\\' {
					i++
				}
			}
		}
	}
	return count
}

// messageCounts is what a binary message holds.
type messageCounts struct {
	// items counts those of its lists and maps.
	items int
	// unknown is a message in it that has a field which this version lacks.
	unknown protoreflect.MessageDescriptor
}

func (c *messageCounts) take(data []byte, message protoreflect.MessageDescriptor) {
	for len(data) > 0 && c.items <= job.MaxRequestItems {
		number, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			break
		}
		var content []byte
		if kind == protowire.BytesType {
			content, _ = protowire.ConsumeBytes(data[tagSize(data):])
		}
		data = data[size:]
		field := message.Fields().ByNumber(number)
		switch {
		case field == nil:
			c.unknown = message
			continue
		case field.IsPacked() && kind == protowire.BytesType:
			c.items += countVarints(content)
		case field.Cardinality() == protoreflect.Repeated:
			c.items++
		}
		if field.Message() != nil {
			c.take(content, field.Message())
		}
	}
}

func tagSize(field []byte) int {
	_, _, size := protowire.ConsumeTag(field)
	return size
}

func countVarints(packed []byte) (count int) {
	for _, b := range packed {
		if b < 0x80 {
			count++
		}
	}
	return count
}
