package api

import (
	"encoding/json"
	"unicode/utf8"
)

// Bytes is text that need not be UTF-8, such as a path, a script or a variable.
// In JSON it is a string when it is valid UTF-8 and {"base64": "..."} when it
// is not, so that no byte is ever replaced on the way.
type Bytes string

type encodedBytes struct {
	Base64 []byte `json:"base64"`
}

// MarshalJSON implements json.Marshaler.
func (b Bytes) MarshalJSON() ([]byte, error) {
	if utf8.ValidString(string(b)) {
		return json.Marshal(string(b))
	}
	return json.Marshal(encodedBytes{Base64: []byte(b)})
}

// UnmarshalJSON implements json.Unmarshaler.
func (b *Bytes) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return json.Unmarshal(data, (*string)(b))
	}
	var encoded encodedBytes
	if err := json.Unmarshal(data, &encoded); err != nil {
		return err
	}
	*b = Bytes(encoded.Base64)
	return nil
}
