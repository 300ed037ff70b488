//go:build !linux

package run

import "errors"

func withUmask(int, func()) error {
	return errors.New("natron supports the argument 'umask' of this state only on Linux")
}
