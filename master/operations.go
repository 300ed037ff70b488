package master

import (
	"natron/bus"
	"natron/bus/server"
	"natron/master/mine"
	"natron/sls/compile"
)

// operations is every call that the master serves, with who may make it. There is no other way in.
func (h *hub) operations() []server.Operation {
	return []server.Operation{
		server.Op(bus.VerbReady, server.Daemon, h.ready),
		server.Op(bus.VerbBeat, server.Daemon, h.beat),
		server.Op(bus.VerbJob, server.Daemon, h.wholeOffer),
		h.ingest.Operation(),
		server.Op(compile.MasterOptionsVerb, server.Minion, h.stateOptions),
		server.Op(bus.VerbPillar, server.Minion, h.pillar),
		server.Op(bus.VerbFileVersion, server.Minion, h.fileVersion),
		server.Op(bus.VerbFileEnvs, server.Minion, h.fileEnvs),
		server.Op(bus.VerbFileStat, server.Minion, h.fileStat),
		server.Op(bus.VerbFileList, server.Minion, h.fileList),
		server.StreamOp(bus.VerbFileOpen, server.Minion, h.fileOpen),
		server.Op(mine.VerbGet, server.Minion, h.mineGet),
		server.Op(mine.VerbChange, server.Minion, h.mineChange),
		server.Op(bus.VerbFileReceive, server.Minion, h.fileReceive),
		server.Op(bus.VerbPeerPublish, server.Minion, h.peerPublish),
		server.Op(bus.VerbPeerRun, server.Minion, h.peerRun),
		server.Op(bus.VerbRevoke, server.Minion, h.revokeKey),

		server.StreamOp(bus.VerbPublish, server.Operator|server.User, h.publish),
		server.StreamOp(bus.VerbRun, server.Operator|server.User, h.run),
		server.Op(bus.VerbGrainsOf, server.Operator, h.grainsOf),
		server.Op(bus.VerbKeysChanged, server.Operator, h.keysChanged),

		server.Op(bus.VerbLogin, server.Operator|server.User, h.login),
		server.Op(bus.VerbSession, server.Operator|server.User, h.session),
		server.Op(bus.VerbLogout, server.Operator|server.User, h.logout),
		server.StreamOp(bus.VerbPublishAs, server.Operator|server.User, h.publishAs),
		server.StreamOp(bus.VerbRunAs, server.Operator|server.User, h.runAs),
		server.Op(bus.VerbLoginCode, server.Operator, h.loginCode),
		server.Op(bus.VerbHook, server.Operator, h.hook),
		server.StreamOp(bus.VerbEvents, server.Operator, h.events),
	}
}
