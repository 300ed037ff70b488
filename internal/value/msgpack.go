package value

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"time"
	"unicode/utf8"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

const (
	// extDateTime is the extension type in which Salt sends a date and time.
	extDateTime = 78
	// extConstant is that of its named constants, such as MISSING: a list of the name and a value.
	extConstant = 79
	// maxRoom bounds what a length that a peer claims may reserve.
	maxRoom = 256
	// MaxPacked bounds the msgpack form of one value: the largest return with room for its envelope.
	MaxPacked = 257 << 20
)

// ErrTooLargeToSend is the error for a value whose msgpack form passes [MaxPacked].
var ErrTooLargeToSend = errors.New("the data is larger than the limit of 256 MiB")

// Pack returns v as msgpack. As in Salt, a tuple becomes a list, and an integer past 64 bits its digits.
func Pack(v any) ([]byte, error) {
	p := packer{Encoder: msgpack.GetEncoder()}
	defer msgpack.PutEncoder(p.Encoder)
	p.out.Grow(256)
	p.Reset(&p.out)
	err := p.pack(v, 0)
	return p.out.Bytes(), err
}

type packer struct {
	*msgpack.Encoder
	out bytes.Buffer
}

func (p *packer) pack(v any, depth int) error {
	if depth > MaxDepth {
		return ErrTooDeep
	}
	err := p.packOne(v, depth)
	if p.out.Len() > MaxPacked {
		return ErrTooLargeToSend
	}
	return err
}

func (p *packer) packOne(v any, depth int) error {
	switch v := v.(type) {
	case nil, bool, float64, string:
		return p.Encode(v)
	case int:
		return p.EncodeInt(int64(v))
	case *big.Int:
		if v.IsUint64() {
			return p.EncodeUint(v.Uint64())
		}
		return p.EncodeString(v.String())
	case Bytes:
		err := p.EncodeBytesLen(len(v))
		p.out.WriteString(string(v))
		return err
	case Tuple, *List:
		items, _ := Items(v)
		err := p.EncodeArrayLen(len(items))
		for i := 0; i < len(items) && err == nil; i++ {
			err = p.pack(items[i], depth+1)
		}
		return err
	case *Dict:
		entries, err := v.Entries(), p.EncodeMapLen(v.Len())
		for i := 0; i < len(entries) && err == nil; i++ {
			if err = p.pack(entries[i].Key, depth+1); err == nil {
				err = p.pack(entries[i].Value, depth+1)
			}
		}
		return err
	}
	return fmt.Errorf("a %T cannot be sent or stored", v)
}

// Unpack reads one msgpack value from anyone: memory grows only with the bytes that are there. Text that is not
// UTF-8 becomes [Bytes].
func Unpack(data []byte) (any, error) { return unpack(data, math.MaxInt) }

func unpack(data []byte, maxValues int) (any, error) {
	u := unpacker{Decoder: msgpack.GetDecoder(), data: data, in: bytes.NewReader(data), maxValues: maxValues}
	defer msgpack.PutDecoder(u.Decoder)
	u.Reset(u.in)
	v, err := u.unpack(0)
	if err == nil && u.in.Len() > 0 {
		err = errors.New("bytes follow the value")
	}
	if err != nil {
		return nil, fmt.Errorf("bad msgpack: %w", err)
	}
	return v, nil
}

// UnpackDict is [Unpack] for a value that must be a dict.
func UnpackDict(data []byte) (*Dict, error) { return UnpackDictAtMost(data, math.MaxInt) }

// UnpackDictAtMost is [UnpackDict] with a limit on the number of values, since one byte can become a hundred.
func UnpackDictAtMost(data []byte, maxValues int) (*Dict, error) {
	v, err := unpack(data, maxValues)
	d, ok := v.(*Dict)
	if err == nil && !ok {
		err = fmt.Errorf("a dict was expected, not a %s", TypeName(v))
	}
	return d, err
}

type unpacker struct {
	*msgpack.Decoder
	data []byte
	in   *bytes.Reader

	values, maxValues int
}

func (u *unpacker) unpack(depth int) (any, error) {
	code, err := u.PeekCode()
	switch u.values++; {
	case err != nil:
		return nil, err
	case depth > MaxDepth:
		return nil, ErrTooDeep
	case u.values > u.maxValues:
		return nil, fmt.Errorf("it holds more than %d values", u.maxValues)
	case msgpcode.IsString(code) || msgpcode.IsBin(code):
		raw, err := u.take(u.DecodeBytesLen())
		if msgpcode.IsBin(code) || !utf8.Valid(raw) {
			return Bytes(raw), err
		}
		return string(raw), err
	case msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32:
		return u.dict(depth + 1)
	case msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32:
		return u.list(depth + 1)
	case msgpcode.IsExt(code):
		return u.extension()
	case code == msgpcode.Nil:
		return nil, u.DecodeNil()
	case code == msgpcode.True || code == msgpcode.False:
		return u.DecodeBool()
	case code == msgpcode.Float || code == msgpcode.Double:
		return u.DecodeFloat64()
	case code == msgpcode.Uint64:
		n, err := u.DecodeUint64()
		return Integer(new(big.Int).SetUint64(n)), err
	}
	return u.DecodeInt()
}

// take returns the next n bytes without copying them.
func (u *unpacker) take(n int, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	if n < 0 || n > u.in.Len() {
		return nil, io.ErrUnexpectedEOF
	}
	start := len(u.data) - u.in.Len()
	_, err = u.in.Seek(int64(n), io.SeekCurrent)
	return u.data[start : start+n], err
}

func (u *unpacker) list(depth int) (any, error) {
	n, err := u.DecodeArrayLen()
	list := &List{Items: make([]any, 0, min(max(n, 0), maxRoom))}
	for ; n > 0 && err == nil; n-- {
		var item any
		item, err = u.unpack(depth)
		list.Append(item)
	}
	return list, err
}

func (u *unpacker) dict(depth int) (any, error) {
	n, err := u.DecodeMapLen()
	if err != nil {
		return nil, err
	}
	d := DictWithRoom(min(n, maxRoom))
	for range n {
		key, err := u.unpack(depth)
		if err != nil {
			return nil, err
		}
		if list, ok := key.(*List); ok {
			key = Tuple(list.Items)
		}
		if !Hashable(key) {
			return nil, fmt.Errorf("a %s cannot be a key", TypeName(key))
		}
		v, err := u.unpack(depth)
		if err != nil {
			return nil, err
		}
		d.Put(key, v)
	}
	return d, nil
}

func (u *unpacker) extension() (any, error) {
	kind, n, err := u.DecodeExtHeader()
	raw, err := u.take(n, err)
	if err != nil {
		return nil, err
	}
	if kind == extConstant && len(raw) <= maxRoom { // the size bounds how deep constants can nest
		pair, err := unpack(raw, 3)
		if items, _ := Items(pair); err == nil && len(items) == 2 {
			return Str(items[0]), nil
		}
	}
	if kind != extDateTime {
		return nil, fmt.Errorf("unknown extension type %d", kind)
	}
	when, err := time.Parse("20060102T15:04:05.000000", string(raw))
	return when.Format("2006-01-02T15:04:05.000000"), err
}
