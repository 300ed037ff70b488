package bus

import (
	"time"

	"natron/internal/value"
)

// What minions ask of the master.
const (
	VerbReady       = "ready"        // [Ready]: the minion can take jobs
	VerbOutbox      = "outbox"       // the minion's clock as a varint, then entries, each a part
	VerbBeat        = "beat"         // [Beat]
	VerbJob         = "job"          // [Beat] with one jid. The answer is the whole [Offer], if it still stands
	VerbPillar      = "pillar"       // [PillarRequest]
	VerbFileVersion = "file.version" // names the commits that are served now
	VerbFileEnvs    = "file.envs"
	VerbFileStat    = "file.stat" // [FileRequest], as the next two
	VerbFileOpen    = "file.open"
	VerbFileList    = "file.list"
	VerbFileReceive = "file.recv"    // a piece of a pushed file
	VerbPeerPublish = "peer.publish" // [Publish]. The answer lists the endings that came in time
	VerbPeerRun     = "peer.run"     // [Run]
	VerbRevoke      = "revoke"       // the minion gives up its key
)

// What commands ask of the master.
const (
	VerbPublish     = "publish"      // [Publish]; the answer is a series of [Progress]
	VerbRun         = "run"          // [Run]; the answer is a series of [RunProgress]
	VerbKeysChanged = "keys.changed" // the key folders were edited
	VerbGrainsOf    = "grains.of"    // the grains that the master holds for one minion
)

// Ready is the first call on a daemon's connection.
type Ready struct {
	Grains *value.Dict `arg:"grains"`
}

// Beat names jobs that a minion has taken and not yet returned.
type Beat struct {
	JIDs []string `arg:"jids"`
}

// PillarRequest asks for the caller's own pillar.
type PillarRequest struct {
	Grains    *value.Dict `arg:"grains"`
	SaltEnv   string      `arg:"saltenv"`
	PillarEnv string      `arg:"pillarenv"`
	Override  *value.Dict `arg:"override"`
}

// FileRequest names a file or folder of a salt:// tree.
type FileRequest struct {
	Env    string `arg:"saltenv"`
	Path   string `arg:"path"`
	Hashes bool   `arg:"hashes,omitempty"`
	// Version, if set, asks for the commits of that answer to [VerbFileVersion].
	Version string `arg:"version,omitempty"`
}

// Publish asks for a job.
type Publish struct {
	Target     any           `arg:"tgt"`
	TargetType string        `arg:"tgt_type"`
	Delimiter  string        `arg:"delimiter"`
	Fun        any           `arg:"fun"`
	Arg        []any         `arg:"arg"`
	Extra      *value.Dict   `arg:"extra"`
	Timeout    time.Duration `arg:"timeout"`
	// SudoUser is who became the caller through sudo, by the caller's own word.
	SudoUser string `arg:"sudo_user"`
	Subset   int    `arg:"subset"`
	Async    bool   `arg:"async"`   // end once the job is stored
	Preview  bool   `arg:"preview"` // only resolve the target
	// Batch, such as 5 or 10%, is how many minions may be at work at once. It applies from BatchFrom minions up.
	Batch     string        `arg:"batch"`
	BatchFrom int           `arg:"batch_from"`
	BatchWait time.Duration `arg:"batch_wait"`
	Failhard  bool          `arg:"failhard"` // after a failure, a batch starts no further minion
	// As is the user of external_auth whose job it is; see [Publish.Verb].
	As *Credentials `arg:"as,omitempty"`
}

// Progress is news of a job: that it was published, how it ended for one minion, or who is still at work.
type Progress struct {
	JID     string   `arg:"jid,omitempty"`
	Minions []string `arg:"minions,omitempty"`
	// Batched says that Minions, the whole target, will have several jobs.
	Batched bool `arg:"batched,omitempty"`
	// Ending holds the fields of jobs.Ending.
	Ending  *value.Dict `arg:"ending,omitempty"`
	Running []string    `arg:"running,omitempty"`
}

// Run asks for a runner.
type Run struct {
	Fun      string `arg:"fun"`
	Arg      []any  `arg:"arg"`
	SudoUser string `arg:"sudo_user"`
	Async    bool   `arg:"async"`
	// As is the user of external_auth whose call it is; see [Run.Verb]. Only then may Wheel ask for a wheel function.
	As    *Credentials `arg:"as,omitempty"`
	Wheel bool         `arg:"wheel,omitempty"`
}

// RunProgress is first a runner's jid, and at last its result.
type RunProgress struct {
	JID       string `arg:"jid"`
	User      string `arg:"user,omitempty"`
	Done      bool   `arg:"done"`
	Return    any    `arg:"return"`
	Retcode   int    `arg:"retcode"`
	Outputter string `arg:"out"`
}
