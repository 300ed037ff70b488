// Package random makes secrets, and numbers that are the same as Salt's for the same seed.
package random

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"math/big"

	"natron/internal/mersenne"
	"natron/internal/module"
	"natron/minion/host"
	"natron/minion/modules/hashutil"
)

const longestSecret = 1 << 20

// Module lists what package random offers.
var Module = module.New("random",
	module.Func("get_str", secret, "Return random text that is fit for a password.", "salt '*' random.get_str 32 punctuation=False").Harmless(),
	module.Func("hash", hash, "Return the hash of a text.", "salt '*' random.hash text sha256").Harmless(),
	module.Func("str_encode", encode, "Encode text as base64.", "salt '*' random.str_encode text").Harmless(),
	module.Func("rand_int", between, "Return a number from start to end, both included.", "salt '*' random.rand_int 1 100").Harmless(),
	module.Func("seed", seeded, "Return a number that is always the same for one minion.", "salt '*' random.seed 60").Harmless(),
	module.Func("sample", sample, "Pick some items of a list.", "salt '*' random.sample '[a, b, c]' 2").Harmless(),
	module.Func("shuffle", shuffle, "Return a list in another order.", "salt '*' random.shuffle '[a, b, c]'").Harmless(),
)

type secretArgs struct {
	Length      int    `arg:"length" default:"20" doc:"how many characters"`
	Characters  string `arg:"chars" doc:"the only characters to use"`
	Lowercase   bool   `arg:"lowercase" default:"True" doc:"use a to z"`
	Uppercase   bool   `arg:"uppercase" default:"True" doc:"use A to Z"`
	Digits      bool   `arg:"digits" default:"True" doc:"use 0 to 9"`
	Punctuation bool   `arg:"punctuation" default:"True" doc:"use ASCII punctuation"`
	Whitespace  bool   `arg:"whitespace" doc:"use white space"`
	Printable   bool   `arg:"printable" doc:"use all of these"`
}

func (a secretArgs) alphabet() []rune {
	if a.Characters != "" && !a.Printable {
		return []rune(a.Characters)
	}
	var alphabet []rune
	for characters, wanted := range map[string]bool{
		"abcdefghijklmnopqrstuvwxyz": a.Lowercase, "ABCDEFGHIJKLMNOPQRSTUVWXYZ": a.Uppercase, "0123456789": a.Digits,
		"!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~": a.Punctuation, " \t\n\r\v\f": a.Whitespace,
	} {
		if wanted || a.Printable {
			alphabet = append(alphabet, []rune(characters)...)
		}
	}
	return alphabet
}

func secret(_ context.Context, _ *host.Host, a secretArgs) (string, error) {
	alphabet := a.alphabet()
	if len(alphabet) == 0 || a.Length < 0 || a.Length > longestSecret {
		return "", fmt.Errorf("it needs some characters to choose from, and a length from 0 to %d", longestSecret)
	}
	text := make([]rune, a.Length)
	for i := range text {
		drawn, err := rand.Int(rand.Reader, big.NewInt(int64(len(alphabet))))
		if err != nil {
			return "", err
		}
		text[i] = alphabet[drawn.Int64()]
	}
	return string(text), nil
}

type textArgs struct {
	Text string `arg:"value,required" doc:"the text"`
}

type hashArgs struct {
	textArgs
	Algorithm string `arg:"algorithm" default:"sha512" doc:"md5, sha1, sha224, sha256, sha384 or sha512"`
}

func hash(_ context.Context, _ *host.Host, a hashArgs) (string, error) {
	return hashutil.Digest(a.Algorithm, a.Text)
}

type encodeArgs struct {
	textArgs
	Encoder string `arg:"encoder" default:"base64" doc:"base64, the only one"`
}

func encode(_ context.Context, _ *host.Host, a encodeArgs) (string, error) {
	if a.Encoder != "base64" {
		return "", fmt.Errorf("there is no encoder '%s'", a.Encoder)
	}
	return base64.StdEncoding.EncodeToString([]byte(a.Text)), nil
}

type seedArgs struct {
	Seed any `arg:"seed" doc:"makes the result repeatable"`
}

type betweenArgs struct {
	Start int `arg:"start" default:"1" doc:"the least"`
	End   int `arg:"end" default:"10" doc:"the greatest"`
	seedArgs
}

func between(_ context.Context, _ *host.Host, a betweenArgs) (int, error) {
	source, err := mersenne.New(a.Seed)
	if err != nil {
		return 0, err
	}
	if a.End < a.Start || a.End-a.Start+1 <= 0 {
		return 0, errors.New("the range is empty or too large")
	}
	return a.Start + source.Below(a.End-a.Start+1), nil
}

type seededArgs struct {
	Range int `arg:"range" default:"10" doc:"the result is from 0 to just below this"`
	Seed  any `arg:"hash" doc:"the seed; the minion's id unless given"`
}

func seeded(ctx context.Context, h *host.Host, a seededArgs) (int, error) {
	if a.Seed == nil {
		a.Seed = h.Config.ID
	}
	return between(ctx, h, betweenArgs{0, a.Range - 1, seedArgs{a.Seed}})
}

type listArgs struct {
	Items []any `arg:"value,required" doc:"the list"`
}

type sampleArgs struct {
	listArgs
	Size int `arg:"size,required" doc:"how many to pick"`
	seedArgs
}

func sample(_ context.Context, _ *host.Host, a sampleArgs) ([]any, error) {
	return mersenne.Sample(a.Items, a.Size, a.Seed)
}

type shuffleArgs struct {
	listArgs
	seedArgs
}

func shuffle(ctx context.Context, h *host.Host, a shuffleArgs) ([]any, error) {
	return sample(ctx, h, sampleArgs{a.listArgs, len(a.Items), a.seedArgs})
}
