package cli

import (
	"strings"
	"testing"
)

func TestAPasswordIsReadAsWindowsWritesIt(t *testing.T) {
	for _, input := range []string{"p$é\n", "\ufeffp$é\r\nmore", "\xff\xfep\x00$\x00\xe9\x00\r\x00\n\x00"} {
		got, err := Streams{In: strings.NewReader(input)}.password(t.Context())
		if got != "p$é" || err != nil {
			t.Errorf("%q gave %q, %v", input, got, err)
		}
	}
}
