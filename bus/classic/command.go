package classic

import (
	"context"

	"natron/bus"
	"natron/internal/module"
	"natron/internal/value"
)

// Proof is what a request of protocol 2 must show. One of protocol 3 always proves its sender.
type Proof int

// The proofs, which are all that such a minion sends.
const (
	// Signed requests carry an id and its signature.
	Signed Proof = iota
	// Named requests carry a bare id.
	Named
	// Anonymous requests show only that the sender holds the fleet key. Their handlers get no sender.
	Anonymous
)

// Request is a command from a proven sender.
type Request struct {
	From bus.Sender
	// Load no longer holds the fields that proved it.
	Load *value.Dict
	// Size is that of the load, in bytes.
	Size int
}

// Command is one kind of sealed request. If it fails the minion is told to try again, and is given nothing that it
// could take for an empty answer.
type Command struct {
	Name   string
	Proof  Proof
	Handle func(ctx context.Context, req Request) (any, error)
}

// Op makes a command whose load is bound to a struct with arg tags.
func Op[Q, A any](name string, proof Proof, handle func(context.Context, bus.Sender, Q) (A, error)) Command {
	return Command{name, proof, func(ctx context.Context, req Request) (any, error) {
		var fields Q
		if err := module.BindKnown(&fields, req.Load); err != nil {
			return nil, err
		}
		return handle(ctx, req.From, fields)
	}}
}

// Pillar is an answer that only the holder of the sender's private key can read.
type Pillar struct{ Data *value.Dict }

// Raw returns the bytes of a field. Minions send bytes as text, so it may have been decoded as either.
func Raw(field any) []byte {
	switch field := field.(type) {
	case string:
		return []byte(field)
	case value.Bytes:
		return []byte(field)
	}
	return nil
}
