package classic

import (
	"crypto/hkdf"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"natron/bus/classic/crypt"
	"natron/bus/pki"
)

// requestsEach bounds the answers, each up to a piece of a file or a pillar, that one minion can leave unread.
const requestsEach = 32

// minion is an id with its accepted key.
type minion struct {
	id       string
	key      *rsa.PublicKey
	digest   string
	requests *semaphore.Weighted

	mu      sync.Mutex
	token   []byte // the last that was found good
	epoch   int64
	session *crypt.Key
}

func newMinion(id string, key *rsa.PublicKey) *minion {
	digest := sha256.Sum256(pki.PublicPEM(key))
	return &minion{id: id, key: key, digest: hex.EncodeToString(digest[:16]), requests: semaphore.NewWeighted(requestsEach)}
}

// sessionKey is derived, so that it needs no storing and no sign-in can change it. Each minion's changes at a time
// of its own, at the cost of one sign-in.
func (m *minion) sessionKey(secret string, life time.Duration) *crypt.Key {
	var epoch int64
	if seconds := int64(life.Seconds()); seconds > 0 {
		epoch = (time.Now().Unix() + int64(crc32.ChecksumIEEE([]byte(m.id)))) / seconds
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.session == nil || m.epoch != epoch {
		// It fails only for too long a key.
		raw, _ := hkdf.Key(sha256.New, []byte(secret), nil, fmt.Sprint(epoch, " ", m.digest, " ", m.id), crypt.KeySize)
		m.epoch, m.session = epoch, crypt.KeyOf([crypt.KeySize]byte(raw))
	}
	return m.session
}

// signed checks a request's tok, which is the same in every request.
func (m *minion) signed(token []byte) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	good := len(token) > 0 && subtle.ConstantTimeCompare(token, m.token) == 1 || crypt.VerifyX931(m.key, "salt", token)
	if good {
		m.token = token
	}
	return good
}
