// RUN: tile-opt %s --allow-unregistered-dialect --split-input-file --tile-import-triton \
// RUN:   --verify-diagnostics

"tt.func"() <{sym_name = "unknown"}> ({
  // expected-error @below {{Tilewright has no translation of 'tt.novelty'}}
  "tt.novelty"() : () -> ()
  "tt.return"() : () -> ()
}) : () -> ()

// -----

"tt.func"() <{sym_name = "recursive"}> ({
  // expected-error @below {{Tilewright has no calls that cannot be inlined}}
  "tt.call"() <{callee = @recursive}> : () -> ()
  "tt.return"() : () -> ()
}) : () -> ()

// -----

"tt.func"() <{sym_name = "from_integer"}> ({
^bb0(%address: i64):
  // expected-remark @below {{a pointer that is made from an integer has no bounds}}
  %at = "tt.int_to_ptr"(%address) : (i64) -> !tt.ptr<i64>
  "tt.store"(%at, %address) : (!tt.ptr<i64>, i64) -> ()
  "tt.return"() : () -> ()
}) : () -> ()

// -----

// expected-error @below {{expected one public 'tt.func'}}
module {}
