package slurmtext

import "testing"

func TestLicenses(t *testing.T) {
	for text, want := range map[string]string{"": "", "b@db:2,a": "b@db:2,a", "a;a=2, b": "a:3,b", "a:0": ""} {
		if licenses, err := ParseLicenses(text); err != nil || FormatLicenses(licenses) != want {
			t.Errorf("%q: got %v, %v", text, licenses, err)
		}
	}
	for _, text := range []string{"a|b", "a:", ":1", "a:x", "a:-1", "a:1:2", "a:99999999999999999999"} {
		if licenses, err := ParseLicenses(text); err == nil {
			t.Errorf("%q: got %v", text, licenses)
		}
	}
}
