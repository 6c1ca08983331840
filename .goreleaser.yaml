# Run by scripts/release.
version: 2
project_name: caddy-gatekeeper

builds:
  # The flags are those of Caddy's own releases and of xcaddy.
  - &caddy
    id: linux-amd64
    targets: [linux_amd64]
    main: ./cmd/caddy
    binary: caddy
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    tags: [nobadger, nomysql, nopgx]
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"
    hooks:
      post: '{{ if eq .Os "linux" }}packaging/make-image "{{ .Path }}" {{ .Arch }} {{ .Version }} dist{{ else }}true{{ end }}'
  - <<: *caddy
    id: others
    targets: [linux_arm64, darwin_amd64, darwin_arm64, windows_amd64, windows_arm64]
    skip: '{{ isEnvSet "ONLY_LINUX_AMD64" }}'

# So that apt and dnf take a later build of an untagged commit for an upgrade.
snapshot:
  version_template: '{{ incpatch .Version }}-dev.{{ .Now.Format "20060102150405" }}'

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files: [LICENSE, README.md, SECURITY.md, docs, examples]

nfpms:
  - formats: [deb, rpm]
    file_name_template: "{{ .ConventionalFileName }}"
    description: Caddy web server that makes a site's robots.txt binding
    homepage: https://github.com/caddygatekeeper/caddy-gatekeeper
    maintainer: The caddy-gatekeeper project <caddygatekeeper@users.noreply.github.com>
    license: Apache-2.0
    section: httpd
    provides: [httpd]
    contents:
      - src: packaging/caddy-gatekeeper.service
        dst: /usr/lib/systemd/system/caddy-gatekeeper.service
      - src: packaging/Caddyfile
        dst: /usr/share/caddy-gatekeeper/Caddyfile
      - src: LICENSE
        dst: /usr/share/doc/caddy-gatekeeper/copyright
      # Owning it keeps the owner's file when this package takes the place of caddy.
      - src: packaging/Caddyfile
        dst: /etc/caddy/Caddyfile
        type: config|noreplace
        packager: rpm
    overrides:
      # It stands beside Caddy's package. To replace that would leave it to be
      # purged some day, and the purge deletes /etc/caddy and /var/lib/caddy.
      deb:
        dependencies: [passwd]
        recommends: [ca-certificates]
        scripts:
          preinstall: packaging/deb-preinstall
          postinstall: packaging/postinstall
          preremove: packaging/preremove
          postremove: packaging/deb-postremove
      # rpm cannot divert a file.
      rpm:
        dependencies: [/usr/sbin/useradd]
        conflicts: [caddy]
        scripts:
          postinstall: packaging/postinstall
          preremove: packaging/preremove

checksum:
  name_template: checksums.txt
  extra_files: &images
    - glob: dist/*.image.tar

release:
  github: {owner: caddygatekeeper, name: caddy-gatekeeper}
  draft: true
  extra_files: *images

changelog:
  disable: true
