package beacons

import (
	"context"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"time"

	"natron/internal/value"
	"natron/minion/host"
)

var certInfo = Poll("cert_info", pollCertificates, "Report certificates that expire soon.")

type certSettings struct {
	Files []any `arg:"files,required" doc:"PEM files, each alone or with a notify_days of its own"`
	Days  int   `arg:"notify_days" default:"45" doc:"how many days before the end to begin; -1 for always"`

	watched []*watchedCert
}

type watchedCert struct {
	Days *int `arg:"notify_days"`

	path string
}

func (s *certSettings) prepare(d *definition) error {
	files := value.NewDict()
	for _, file := range s.Files {
		if withDays, ok := file.(*value.Dict); ok {
			files.Update(withDays)
		} else {
			files.Put(value.Str(file), nil)
		}
	}
	return bindEach(d, files, func(path string, w *watchedCert) error {
		if w.path, s.watched = path, append(s.watched, w); w.Days == nil {
			w.Days = &s.Days
		}
		return nil
	})
}

func pollCertificates(_ context.Context, _ *host.View, s *certSettings) (_ []Event, failures error) {
	expiring, paths := value.NewList(), ""
	for _, w := range s.watched {
		cert, err := readCertificate(w.path)
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", w.path, err))
		} else if *w.Days < 0 || math.Floor(time.Until(cert.NotAfter).Hours()/24) <= float64(*w.Days) {
			expiring.Append(describeCertificate(w.path, cert))
			paths += w.path + "\n"
		}
	}
	if paths == "" {
		return nil, failures
	}
	return []Event{{Data: value.NewDict("certificates", expiring), Condition: paths}}, failures
}

func readCertificate(path string) (*x509.Certificate, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	for block, rest := pem.Decode([]byte(value.TrimBOM(string(text)))); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			return x509.ParseCertificate(block.Bytes)
		}
	}
	return nil, errors.New("it holds no PEM certificate")
}

func describeCertificate(path string, cert *x509.Certificate) *value.Dict {
	d := value.NewDict("cert_path", path)
	addName(d, "issuer", cert.Issuer)
	addName(d, "subject", cert.Subject)
	addTime(d, "notAfter", cert.NotAfter)
	addTime(d, "notBefore", cert.NotBefore)
	algorithm := cert.SignatureAlgorithm.String()
	if hash, ok := strings.CutSuffix(algorithm, "-RSA"); ok { // OpenSSL's names
		algorithm = strings.ToLower(hash) + "WithRSAEncryption"
	}
	extensions := value.NewList()
	if len(cert.DNSNames) > 0 {
		extensions.Append(value.NewDict("ext_name", "subjectAltName", "ext_data", "DNS:"+strings.Join(cert.DNSNames, ", DNS:")))
	}
	return d.Update(value.NewDict(
		"serial_number", value.Integer(cert.SerialNumber), "signature_algorithm", strings.Replace(algorithm, "ECDSA-", "ecdsa-with-", 1),
		"version", cert.Version-1, "extensions", extensions, "has_expired", time.Now().After(cert.NotAfter),
	))
}

func addTime(d *value.Dict, key string, t time.Time) {
	d.Set(key+"_raw", t.UTC().Format("20060102150405Z")).Set(key, t.UTC().Format(time.DateTime+"Z"))
}

func addName(d *value.Dict, key string, name pkix.Name) {
	parts, texts := value.NewDict(), []string{}
	for _, part := range name.Names {
		short, _, _ := strings.Cut(pkix.RDNSequence{{part}}.String(), "=")
		if short == "1.2.840.113549.1.9.1" {
			short = "emailAddress"
		}
		parts.Put(short, fmt.Sprint(part.Value))
		texts = append(texts, fmt.Sprintf(`%s="%v"`, short, part.Value))
	}
	d.Set(key, strings.Join(texts, ",")).Set(key+"_dict", parts)
}
