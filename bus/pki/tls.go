package pki

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"time"

	"natron/bus"
)

// Identity rests on keys alone: names in a master's certificates, and dates in all, are ignored.
const signature = x509.SHA256WithRSAPSS

func certificate(name string, subject crypto.PublicKey, signer *rsa.PrivateKey) ([]byte, error) {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, SignatureAlgorithm: signature,
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC),
	}
	return x509.CreateCertificate(rand.Reader, template, template, subject, signer)
}

func baseConfig(chain tls.Certificate) *tls.Config {
	return &tls.Config{
		Certificates: []tls.Certificate{chain}, MinVersion: tls.VersionTLS13, NextProtos: []string{bus.ALPN},
		SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true,
	}
}

// MasterTLS proves the master's key through an Ed25519 key that it signs once, so that a connection costs no
// private RSA operation. Any minion certificate passes the handshake; see [MinionOf].
func MasterTLS(master *rsa.PrivateKey) (*tls.Config, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	leaf, err := certificate("master", public, master)
	if err != nil {
		return nil, err
	}
	root, err := certificate("master", &master.PublicKey, master)
	config := baseConfig(tls.Certificate{Certificate: [][]byte{leaf, root}, PrivateKey: private})
	config.ClientAuth = tls.RequireAnyClientCert
	return config, err
}

// MinionOf returns the id that a peer claims, and the key that the handshake proved it to hold.
func MinionOf(state tls.ConnectionState) (string, *rsa.PublicKey, error) {
	if state.NegotiatedProtocol != bus.ALPN || len(state.PeerCertificates) == 0 {
		return "", nil, errors.New("the peer is not a natron minion")
	}
	key, err := checkPublic(state.PeerCertificates[0].PublicKey, nil)
	return state.PeerCertificates[0].Subject.CommonName, key, err
}

// MinionTLS proves a minion's key, and goes on only with a master whose proven key passes trust.
func MinionTLS(id string, key *rsa.PrivateKey, trust func(master *rsa.PublicKey) error) (*tls.Config, error) {
	own, err := certificate(id, &key.PublicKey, key)
	config := baseConfig(tls.Certificate{Certificate: [][]byte{own}, PrivateKey: key})
	config.InsecureSkipVerify = true // there is no authority: VerifyConnection checks the chain and the pin
	config.VerifyConnection = func(state tls.ConnectionState) error {
		master, err := masterOf(state.PeerCertificates)
		if err != nil {
			return fmt.Errorf("the master's certificate: %w", err)
		}
		return trust(master)
	}
	return config, err
}

func masterOf(chain []*x509.Certificate) (*rsa.PublicKey, error) {
	if len(chain) != 2 || chain[0].SignatureAlgorithm != signature {
		return nil, errors.New("it is not a natron master's")
	}
	master, err := checkPublic(chain[1].PublicKey, nil)
	if err != nil {
		return nil, err
	}
	return master, chain[1].CheckSignature(signature, chain[0].RawTBSCertificate, chain[0].Signature)
}
