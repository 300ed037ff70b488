// Package e2e tests natron through its commands.
//
// Each txtar file below testdata, in a folder for its topic, is a testscript: see
// github.com/rogpeppe/go-internal/testscript. Run one with
//
//	go test ./internal/e2e -run TestScripts/TOPIC/NAME
//
// The salt-* commands and natron are on its PATH, and are the real program. It starts in an empty folder $WORK
// that holds its files, with config in $WORK/etc for a minion called box and a master. Both keep their data under
// $WORK/root and read $WORK/salt and $WORK/pillar. Add options in etc/minion.d/*.conf or etc/master.d/*.conf.
// The text @WORK@ in any file is replaced by $WORK. A script needs no root and opens only loopback ports.
package e2e
