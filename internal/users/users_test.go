package users

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestHungLookupHasADeadlineAndIsShared(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var d Directory
		var calls atomic.Int32
		release := make(chan struct{})
		defer close(release)
		hang := func() (User, error) {
			calls.Add(1)
			<-release
			return User{}, nil
		}
		for range 3 {
			began := time.Now()
			if _, err := d.ask(context.Background(), "alice", hang); err == nil || errors.Is(err, ErrUnknown) || time.Since(began) != Timeout {
				t.Errorf("after %v: %v", time.Since(began), err)
			}
		}
		if calls.Load() != 1 {
			t.Errorf("%d calls are hanging", calls.Load())
		}
		if _, err := d.ask(context.Background(), "bob", func() (User, error) { return User{}, nil }); err != nil {
			t.Errorf("another question: %v", err)
		}
	})
}

func TestByName(t *testing.T) {
	var d Directory
	if root, err := d.ByName(t.Context(), "root"); err != nil || root.UID != 0 || len(root.Groups) == 0 {
		t.Errorf("%+v, %v", root, err)
	}
	// C would read the second name only as far as its NUL.
	for _, name := range []string{"no-such-user-here", "root\x00x"} {
		if u, err := d.ByName(t.Context(), name); !errors.Is(err, ErrUnknown) {
			t.Errorf("%q: %+v, %v", name, u, err)
		}
	}
}
