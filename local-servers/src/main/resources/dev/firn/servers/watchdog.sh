# Usage: watchdog.sh FOLDER. Each input line is "SIGNAL PID" for the server that now runs in the
# folder, or is empty when none does. At end of input, stops that server and deletes the folder.
trap '' HUP INT TERM
while read -r next_signal next_pid; do
  signal=$next_signal
  pid=$next_pid
done
if [ -n "$pid" ] && kill -s "$signal" "$pid"; then
  tries=100
  while kill -0 "$pid"; do
    tries=$((tries - 1))
    if [ "$tries" -eq 0 ]; then
      kill -s KILL "$pid"
      break
    fi
    sleep 0.05
  done
fi
# A dying server's children can still create a file during the first attempt.
rm -rf "$1" || { sleep 1; rm -rf "$1"; }
