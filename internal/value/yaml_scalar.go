package value

import (
	"encoding/base64"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// MaxDigits limits the text of an integer, as Python does, since converting one takes quadratic time.
const MaxDigits = 4300

// The forms of YAML 1.1's int, float and timestamp types, as PyYAML accepts them.
var (
	yamlInt = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^[-+]?(0b[01_]+|0x[\da-fA-F_]+|0[0-7_]*|[1-9][\d_]*(:[0-5]?\d)*)$`)
	})
	yamlFloat = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(([-+]?\d[\d_]*\.|\.\d)[\d_]*([eE][-+]\d+)?|[-+]?\d[\d_]*(:[0-5]?\d)+\.[\d_]*)$`)
	})
	yamlTime = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^\d{4}-(\d\d-\d\d|\d\d?-\d\d?([Tt]|[ \t]+)\d\d?:\d\d:\d\d(\.\d*)?([ \t]*(Z|[-+]\d\d?(:\d\d)?))?)$`)
	})
)

// PlainScalar gives unquoted YAML text its type: None, a bool, a number, or else the text itself.
func PlainScalar(text string) any {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return nil
	case "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON":
		return true
	case "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF":
		return false
	case ".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF":
		return math.Inf(1)
	case "-.inf", "-.Inf", "-.INF":
		return math.Inf(-1)
	case ".nan", ".NaN", ".NAN":
		return math.NaN()
	}
	if c := text[0]; (c < '0' || c > '9') && c != '-' && c != '+' && c != '.' || len(text) > MaxDigits {
		return text
	}
	if n, ok := plainNumber(text); ok {
		return n
	}
	return text
}

func plainNumber(text string) (any, bool) {
	switch strings.Count(text, ".") {
	case 0:
		if strings.Trim(text, "0123456789") == "" && (text[0] != '0' || !strings.ContainsAny(text, "89")) {
			return ParseInteger(text, 10)
		}
		if yamlInt().MatchString(text) {
			return yamlInteger(text)
		}
	case 1:
		if yamlFloat().MatchString(text) {
			return yamlReal(text), true
		}
	}
	return nil, false
}

// ParseInteger reads digits, with an optional sign, as an integer of any size up to [MaxDigits].
func ParseInteger(text string, base int) (any, bool) {
	if n, err := strconv.ParseInt(text, base, 0); err == nil {
		return int(n), true
	}
	if len(text) > MaxDigits {
		return nil, false
	}
	n, ok := new(big.Int).SetString(text, base)
	if !ok {
		return nil, false
	}
	return Integer(n), true
}

func yamlInteger(text string) (any, bool) {
	if text[0] == '0' && !strings.ContainsAny(text, "bx") {
		// Salt strips the zeros so that a file mode stays as typed. Whatever is left is then read afresh.
		if text = strings.TrimLeft(text, "0"); text == "" {
			return 0, true
		}
	}
	text = strings.ReplaceAll(text, "_", "")
	if !strings.Contains(text, ":") {
		return ParseInteger(text, 0)
	}
	sum := new(big.Int)
	for part := range strings.SplitSeq(strings.TrimLeft(text, "+-"), ":") {
		n, _ := new(big.Int).SetString(part, 10)
		sum.Add(sum.Mul(sum, big.NewInt(60)), n)
	}
	if text[0] == '-' {
		sum.Neg(sum)
	}
	return Integer(sum), true
}

func yamlReal(text string) float64 {
	sum := 0.0
	for part := range strings.SplitSeq(strings.ReplaceAll(strings.TrimLeft(text, "+-"), "_", ""), ":") {
		f, _ := strconv.ParseFloat(part, 64) // out of range gives infinity, as in Python
		sum = sum*60 + f
	}
	if text[0] == '-' {
		return -sum
	}
	return sum
}

func taggedScalar(tag, text string) (any, error) {
	switch tag {
	case "!!str", "!!python/unicode", "!!timestamp":
		return text, nil
	case "!!null":
		return nil, nil
	case "!!bool":
		if b, ok := PlainScalar(strings.ToLower(text)).(bool); ok {
			return b, nil
		}
	case "!!int":
		if n := PlainScalar(text); TypeName(n) == "int" {
			return n, nil
		}
		if n, ok := ParseInteger(text, 10); ok {
			return n, nil
		}
	case "!!float":
		if f, err := strconv.ParseFloat(text, 64); err == nil {
			return f, nil
		}
		if f, ok := PlainScalar(text).(float64); ok {
			return f, nil
		}
	case "!!binary":
		if data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), "")); err == nil {
			return Bytes(data), nil
		}
	default:
		return nil, fmt.Errorf("unknown tag %s", tag)
	}
	return nil, fmt.Errorf("the value is not a valid %s", tag)
}

// readsAsText reports whether any YAML 1.1 reader takes the unquoted text for a string.
func readsAsText(text string) bool {
	if _, ok := PlainScalar(text).(string); !ok || text == "=" || text == "<<" {
		return false
	}
	if text[0] == '0' && yamlInt().MatchString(text) {
		return false
	}
	return len(text) < 10 || text[4] != '-' || !yamlTime().MatchString(text)
}
