# Reads what `graphir opt` and then `graphir verify --device cuda` printed, and
# prints the last three cells of the model's row in check-gpu's table.

function with(list, op) { return list (list == "" ? "" : ", ") op }

# The table in which a line stands is named by the last line before it that is
# not indented.
/^nodes / { table = "operators"; next }
/^output / { table = "outputs"; next }
/^on the device / { table = "device"; next }
/^fell back to the CPU/ { table = "cpu"; next }
table == "outputs" && NF > 0 {
  if (error == "" || $3 + 0 > error + 0) error = $3
  next
}
!/^ / { table = "" }

# An operator is new if the model had none before.
table == "operators" && $2 == 0 { is_new[$1] = 1 }
# One that fell back has a line for each reason.
table != "" && table != "operators" && ($1 in is_new) && !seen[table, $1]++ {
  listed[table] = with(listed[table], $1)
}

END { print error " | " listed["device"] " | " listed["cpu"] " |" }
