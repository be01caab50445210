# Scout's boosted trees and support vector machine.
name: committee
_target_: lightning_modules.drift.scout.method.FirstCommittee
