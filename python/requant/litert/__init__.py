"""Stands in for `ai_edge_litert.interpreter` and `tf.lite.Interpreter`: change the import, and a script runs.

`OpResolverType.BUILTIN_REF` selects the target "litert", and the default selects "xnnpack".
"""

from requant.litert._interpreter import Interpreter, OpResolverType, SignatureRunner

__all__ = ["Interpreter", "OpResolverType", "SignatureRunner"]
