# `make` builds the libraries, and `make install` copies them with the header and the pkg-config file.
# Installing never runs cargo, so it can be done as another user.

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
CARGO_TARGET_DIR ?= ../../target

built := $(CARGO_TARGET_DIR)/release
darwin := $(filter Darwin,$(shell uname))
shared := libnearfield.$(if $(darwin),dylib,so)
soname := libnearfield.$(if $(darwin),0.dylib,so.0)
version := $(shell sed -n 's/^.define NEARFIELD_VERSION "\(.*\)"/\1/p' include/nearfield.h)

.PHONY: all install
.NOTPARALLEL:

all:
	cargo build --release --locked --package nearfield-capi

install:
	@test -f "$(built)/$(shared)" || { echo "Run make before make install." >&2; exit 1; }
	@case "$(PREFIX)" in /*) ;; *) echo "PREFIX must be an absolute path." >&2; exit 1;; esac
	install -d "$(DESTDIR)$(PREFIX)/include" "$(DESTDIR)$(LIBDIR)/pkgconfig"
	install -m 644 include/nearfield.h "$(DESTDIR)$(PREFIX)/include"
	install -m 644 "$(built)/libnearfield.a" "$(DESTDIR)$(LIBDIR)"
	install -m 755 "$(built)/$(shared)" "$(DESTDIR)$(LIBDIR)/$(soname)"
	ln -sf $(soname) "$(DESTDIR)$(LIBDIR)/$(shared)"
	sed -e 's|@PREFIX@|$(PREFIX)|' -e 's|@LIBDIR@|$(LIBDIR)|' -e 's|@VERSION@|$(version)|' nearfield.pc.in \
		> "$(DESTDIR)$(LIBDIR)/pkgconfig/nearfield.pc"
