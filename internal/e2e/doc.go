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
//
// Beside testscript's own commands, a script has these:
//
//	master                  start the master, on the address $MASTER and port 14506, and wait until it answers
//	minion ID...            start minions, each on the config in $WORK/minions/ID
//	fleet ID...             start a master that accepts every key, and these minions, and wait for their start events
//	end NAME [KILL]         end the master or a minion, with SIGTERM unless told otherwise
//	signal NAME STOP|CONT   freeze or thaw one
//	eventually RE CMD...    run a command until it succeeds and its output matches; stdout then holds that
//	await GLOB [N [RE]]     wait until the log has N (1) events with such a tag whose JSON matches
//	events GLOB             print the log's events with such a tag, as state.event does; await prints them too
//
// A daemon's standard error is in $WORK/NAME.out, and is shown if the script fails.
package e2e
