package syslogsink

import (
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// unacknowledged reports whether a stream's socket holds bytes that the other side has not taken.
func unacknowledged(conn net.Conn) bool {
	raw, err := conn.(syscall.Conn).SyscallConn()
	if err != nil {
		return false
	}
	var held uint32
	// A system that cannot tell leaves it at zero.
	_ = raw.Control(func(fd uintptr) { held, _ = unix.IoctlGetUint32(int(fd), unix.SIOCOUTQ) })
	return held > 0
}
