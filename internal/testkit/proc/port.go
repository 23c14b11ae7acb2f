package proc

import (
	"errors"
	"fmt"
	"net"
)

// FreePort returns a TCP port on 127.0.0.1 for a server that is about to start. It leaves the port
// in TIME_WAIT, so for a minute Linux gives it to nobody who does not ask for it by number.
func FreePort() (int, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, fmt.Errorf("find a free port: %w", err)
	}
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return 0, fmt.Errorf("reserve a port: %w", err)
	}
	server, err := listener.Accept()
	if err == nil {
		err = server.Close() // the side that closes first is the one that waits
	}
	return listener.Addr().(*net.TCPAddr).Port, errors.Join(err, client.Close())
}
