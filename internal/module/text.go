package module

import (
	"errors"
	"reflect"
	"strings"
	"unicode"
)

// CheckLine refuses text that would not stay within one line of a file. Its error follows the text's name.
func CheckLine(text string) error {
	if strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && r != '\t' }) {
		return errors.New("must not hold a line break or another control character")
	}
	return nil
}

// CheckWord also refuses text that a program could take for an option, or a file's reader for several fields.
func CheckWord(text string) error {
	if strings.HasPrefix(text, "-") || strings.ContainsAny(text, `"'`) || strings.ContainsFunc(text, unicode.IsSpace) {
		return errors.New("must not begin with '-', or hold white space or quotes")
	}
	return CheckLine(text)
}

// checkText applies the tag's word or line option to a string, or to those that a pointer or a slice leads to.
func (p *Param) checkText(field reflect.Value) error {
	check := CheckLine
	if p.word {
		check = CheckWord
	} else if !p.line {
		return nil
	}
	if field = reflect.Indirect(field); field.Kind() == reflect.Slice {
		for _, item := range field.Seq2() {
			if err := p.checkText(item); err != nil {
				return err
			}
		}
		return nil
	}
	err := check(field.String())
	if p.Required && field.Len() == 0 {
		err = errors.New("must not be empty")
	}
	if err != nil {
		return &FieldError{p.Name, err}
	}
	return nil
}
