package proc

import (
	"fmt"
	"net"
	"testing"
)

func TestAFreePortIsGivenOutOnceAndCanBeListenedOn(t *testing.T) {
	given := map[int]bool{}
	for range 500 {
		port, err := FreePort()
		if err != nil || given[port] {
			t.Fatalf("port %d, given before: %t, error: %v", port, given[port], err)
		}
		given[port] = true
		listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
		if err != nil {
			t.Fatal(err)
		}
		_ = listener.Close()
	}
}
