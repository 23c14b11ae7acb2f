package canonical

import (
	"testing"
	"unicode"
)

func TestTheKeyOfAKeyIsThatKey(t *testing.T) {
	t.Parallel()
	for r := range unicode.MaxRune + 1 {
		names := []string{string(r)}
		if unicode.In(r, unicode.Lu, unicode.Ll, unicode.Lt, unicode.M, unicode.Z) { // these depend on their neighbours
			names = append(names, "A"+string(r), string(r)+"\u0301", "\u200b"+string(r)+"\u0345 \u200b")
		}
		for _, name := range names {
			if key := Key(name); Key(key) != key {
				t.Errorf("%+q has the key %+q, which has the key %+q", name, key, Key(key))
			}
		}
	}
}

func TestInvisibleCharactersMakeNoNewName(t *testing.T) {
	t.Parallel()
	// Among them are a soft hyphen, joiners, direction marks, variation selectors and fillers.
	for _, r := range "\u00ad\u200b\u200d\u202e\u2060\ufeff\U000e0041\u034f\ufe0f\U000e0100\u115f\u3164" {
		if key := Key(string(r) + " Cafe" + string(r) + "\u0301 " + string(r)); key != "caf\u00e9" {
			t.Errorf("with %U the key is %+q", r, key)
		}
	}
}
