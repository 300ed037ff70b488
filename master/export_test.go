package master

import "natron/bus/server"

// Operations lists the table without its handlers' parts.
func Operations() []server.Operation { return new(hub).operations() }
