//go:build !linux

package syslogsink

import "net"

// unacknowledged is known only on Linux.
func unacknowledged(net.Conn) bool { return false }
