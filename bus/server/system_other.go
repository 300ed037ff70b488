//go:build !linux

package server

import (
	"errors"
	"net"
)

var errLinuxOnly = errors.New("the master runs only on Linux")

func diskSpace(string) (free, total int64, err error) { return 0, 0, errLinuxOnly }

func peerUID(*net.UnixConn) (int, error) { return 0, errLinuxOnly }
