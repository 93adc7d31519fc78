"""The editors' assistant: alerts on low CTRs, on drift, and on a bucket split that is off.

River is imported only once there is enough history to judge, which a small replay never has.
"""
