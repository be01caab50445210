# DroidEvolver's five linear learners.
name: pool
_target_: lightning_modules.classical.pool.Pool
