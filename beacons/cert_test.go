package beacons

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestCertificateIsReportedFromItsNotifyDays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const day = 24 * time.Hour
		public, private, err := ed25519.GenerateKey(nil)
		must(t, err)
		template := &x509.Certificate{Subject: pkix.Name{CommonName: "shop", Country: []string{"NL"}}, NotAfter: time.Now().Add(20 * day)}
		der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
		must(t, err)
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, "pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600))
		r := serve(t, dir, "cert_info: [{files: [{'@/pem': {notify_days: 10}}]}, {interval: 1d}, {onchangeonly: true}]")
		r.after(9 * day)
		time.Sleep(day)
		got := r.next()
		for _, want := range []string{`'subject': 'C="NL",CN="shop"'`, "'notAfter': '2000-01-21 00:00:00Z'", "'has_expired': False"} {
			if !strings.Contains(got, want) {
				t.Errorf("%s lacks %s", got, want)
			}
		}
		r.after(30 * day)
	})
}
