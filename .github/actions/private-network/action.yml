name: Allow private networks
description: Let lesson 20 run its two workers in a network namespace, which Ubuntu forbids by default
runs:
  using: composite
  steps:
    - shell: bash
      run: |
        sudo sysctl --write kernel.apparmor_restrict_unprivileged_userns=0
        # Fail here, or the lesson would skip its workers and the job would still pass.
        unshare --net --map-root-user true
