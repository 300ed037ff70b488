package classic

import (
	"cmp"
	"context"
	"errors"

	"natron/bus"
	"natron/bus/classic/crypt"
	"natron/bus/pki"
	"natron/bus/server"
	"natron/internal/value"
)

const maxSigningIn = 64

// What a minion that is not let in is told. At stop it exits, so that is never the answer to a fault of the master's.
const (
	tryAgain = true
	stop     = false
)

// signIn is one request for the keys. It proves nothing: anyone can repeat it, and gets only what they cannot unwrap.
type signIn struct {
	*Bridge
	algorithms
	load    *value.Dict
	version int
	from    *address
}

// algorithms are those that a request names.
type algorithms struct {
	cipher crypt.Cipher
	signer crypt.Signer
}

// algorithmsOf returns Salt's words for an unknown one, or "".
func algorithmsOf(fields *value.Dict) (a algorithms, complaint string) {
	var known bool
	if a.cipher, known = crypt.CipherNamed(fields.Text("enc_algo")); !known {
		return a, "bad enc algo"
	}
	if a.signer, known = crypt.SignerNamed(fields.Text("sig_algo")); !known {
		return a, "bad sig algo"
	}
	return a, ""
}

func unsigned(ret any) *value.Dict {
	return value.NewDict("enc", "clear", "load", value.NewDict("ret", ret))
}

func (b *Bridge) signIn(ctx context.Context, from *address, version int, load *value.Dict) (*value.Dict, error) {
	named, complaint := algorithmsOf(load)
	if complaint != "" {
		return unsigned(complaint), nil
	}
	if version < oldestVersion {
		b.warn("A Salt minion was refused, as it is too old for any minimum_auth_version", load.Text("id"), from.ip)
		return unsigned(tryAgain), nil
	}
	in := signIn{b, named, load, version, from}
	reply, enrolled, err := in.reply(ctx)
	if enrolled {
		// Whoever gets the fleet key is on disk first, so that deleting its key is sure to change the fleet's.
		b.roster.save(ctx)
	}
	return reply, err
}

func (in signIn) reply(ctx context.Context) (reply *value.Dict, enrolled bool, err error) {
	release, err := acquireBoth(ctx, in.from.signingIn, in.signingIn, 1)
	if err != nil {
		return nil, false, err
	}
	defer release()
	m, refusal := in.decide(ctx)
	inner := value.NewDict("ret", refusal)
	if m != nil {
		if enrolled = in.roster.enrol(m); enrolled {
			defer in.roster.recheck(m.id) // in case that its key went while it was not yet listed
		}
		if inner, err = in.welcome(m); err != nil {
			return nil, enrolled, err
		}
	}
	packed, err := value.Pack(inner.Set("nonce", in.load.Text("nonce")))
	if err != nil {
		return nil, enrolled, err
	}
	signature, err := in.algorithms.signer.Sign(in.identity.key, packed)
	return value.NewDict("enc", "clear", "load", value.Bytes(packed), "sig", value.Bytes(signature)), enrolled, err
}

// decide returns the minion if its key is accepted, and otherwise what to tell it.
func (in signIn) decide(ctx context.Context) (*minion, any) {
	id := in.load.Text("id")
	if err := in.checkVersion(id, in.version); err != nil {
		in.warn("A Salt minion was refused", id, in.from.ip, "reason", err)
		return nil, tryAgain
	}
	key, err := pki.ParsePublic([]byte(in.load.Text("pub")))
	if err != nil {
		in.warn("A Salt minion's key was refused", id, in.from.ip, "reason", err)
		return nil, tryAgain
	}
	claim := server.Claim{ID: id, Key: key, AutosignGrains: map[string]string{}}
	for name, grain := range in.load.Dict("autosign_grains").All() {
		claim.AutosignGrains[name] = value.Str(grain)
	}
	status, err := in.fleet.Decide(ctx, claim)
	switch {
	case err != nil:
		in.warn("A minion's key could not be checked", id, in.from.ip, "error", err)
		return nil, tryAgain
	case status == bus.Pending:
		return nil, tryAgain
	case status == bus.Full:
		return nil, "full"
	case status != bus.Accepted:
		return nil, stop
	}
	m, _ := in.roster.lookup(id)
	if m != nil && !m.key.Equal(key) { // it was replaced a moment ago
		in.roster.recheck(id)
		m, _ = in.roster.lookup(id)
	}
	if m == nil || !m.key.Equal(key) {
		return nil, tryAgain
	}
	return m, nil
}

func (in signIn) welcome(m *minion) (*value.Dict, error) {
	fleet := in.roster.currentKey()
	inner := value.NewDict(
		"enc", "pub", "pub_key", crypt.CleanKey(in.identity.publicFile), "publish_port", in.Port, "sig", value.Bytes(fleet.signature()),
	)
	var failure error
	wrap := func(field string, secret []byte) {
		wrapped, err := in.cipher.Wrap(m.key, secret)
		inner.Set(field, value.Bytes(wrapped))
		failure = cmp.Or(failure, err)
	}
	wrap("aes", []byte(fleet.Text))
	wrap("session", []byte(m.sessionKey(in.roster.Secret, in.KeyLife).Text))
	// A minion that holds another master's key sends a token that cannot be read. It then learns why from pub_key.
	if token := Raw(in.load.Get("token")); len(token) > 0 {
		if token, err := in.cipher.Unwrap(in.identity.key, token); err == nil {
			wrap("token", token)
		}
	}
	if in.identity.vouch != nil {
		signature, err := in.identity.vouch(in.algorithms.signer)
		inner.Set("pub_sig", signature)
		failure = cmp.Or(failure, err)
	}
	return inner, failure
}

// checkVersion refuses protocol 2 unless it is allowed, and then for a minion that is known not to need it.
func (b *Bridge) checkVersion(id string, version int) error {
	switch {
	case version < max(b.MinimumVersion, oldestVersion):
		return errors.New("it speaks an older protocol than minimum_auth_version; upgrade it to Salt 3006.12 or 3007.4, or set that option to 2")
	case version < provenVersion && (b.roster.record(id).Modern || b.fleet.IsNative(id)):
		return errors.New("it has proved itself with a newer protocol before; delete its key to let it use protocol 2 again")
	}
	return nil
}
